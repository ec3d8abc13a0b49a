; The offsets of a scalar load must not add up to less than 0.
; must: check gfx1100 -> refuted
last:
  s_load_b32 s2, s[0:1], -4
  s_waitcnt lgkmcnt(0)
  s_endpgm
