; Before gfx10, a write of one half of vcc leaves vccz as it was.
; must: check gfx900 -> refuted
stale:
  s_mov_b64 vcc, 0
  s_mov_b32 vcc_lo, 1
  s_cbranch_vccz done
  v_mov_b32 v0, 1
done:
  s_endpgm
