"""What some chips have and others lack. Each feature is one fact, and stands for no other."""

from enum import Flag, auto


class Feature(Flag):
    # Waves and registers
    WAVE32 = auto()
    WGP_MODE = auto()
    ACCUMULATORS = auto()  # the `a` registers
    UNIFIED_VGPR_FILE = auto()  # a wave's 512 vector registers are parted at `accum_offset`
    ALIGNED_VGPRS = auto()  # a tuple starts at an even register
    SHARED_VGPRS = auto()
    ALLOCATED_SGPRS = auto()  # a wave gets only the SGPRs that it asks for
    NULL_REGISTER = auto()
    FLAT_SCRATCH_REGISTER = auto()  # a pair of SGPRs, and not a hardware register
    SHADER_CYCLES = auto()  # a hardware register that counts them
    WIDE_SHADER_CYCLES = auto()  # two that count them in 64 bits
    SHORT_PROGRAM_COUNTER = auto()  # `s_getpc_b64` gives 48 bits, and zeros above them
    SCALAR_FLOATS = auto()  # the scalar unit has the simpler operations on `float` and `half`
    # The launch
    IDS_IN_TRAP_REGISTERS = auto()  # those of the group, and that of the wave in it
    ROUND_ROBIN = auto()  # the descriptor can ask for that order of waves
    FIXED_FLOAT_MODE = auto()  # it acts as others do with IEEE mode off and DX10 clamp on
    UNMODELLED_GRAPHICS = auto()  # the chip has shaders and images, and this model does not
    GRAPHICS = auto()
    EARLY_RASTERIZATION = auto()  # pixels may start once the last position is exported
    PACKED_ITEM_IDS = auto()
    KERNARG_PRELOAD = auto()
    TG_SPLIT = auto()
    INSTRUCTION_PREFETCH = auto()
    LONG_PREFETCH = auto()  # its size has eight bits
    MEMORY_ORDERED = auto()  # the descriptor chooses whether samples and loads return in order
    FORWARD_PROGRESS = auto()
    # Instructions
    TRUE16 = auto()
    DUAL_ISSUE = auto()
    OCP_BYTE_FLOATS = auto()  # fp8 and bf8 have the Open Compute Project's formats, not FNUZ
    UNMODELLED_SATURATION = auto()  # no source at hand says what FP16_OVFL does to them
    VOP3_LITERAL = auto()
    COMPARE_TO_EXEC = auto()  # v_cmpx writes exec alone
    ZEROES_HIGH_HALF = auto()
    PERMUTES_32_LANES = auto()  # ds_permute and ds_bpermute, at either wave size
    ATTRIBUTE_LOADS = auto()
    ALU_DELAYS = auto()
    MEMORY_CLAUSES = auto()
    UNMIXED_CLAUSES = auto()  # an instruction of another type in one is illegal
    ENDLESS_SLEEP = auto()  # the top bit of `s_sleep` asks for it
    VGPR_RELEASE = auto()  # by a message
    WIDE_DPP = auto()  # of 64 bits, with `row_newbcast` alone
    SCALAR_DPP_SOURCE = auto()  # the second source of a long DPP instruction need be no VGPR
    SHARED_DUAL_SOURCES = auto()  # both halves may read one VGPR, and two moves one bank
    EXPERT_SCHEDULING = auto()  # a hardware register switches interlocks off
    # Encoding
    SMEM_OFFSET_FLAGS = auto()  # two bits say which offsets a scalar access has
    SWAPPED_M0_AND_NULL = auto()
    VECTOR_IMAGE_ADDRESSES = auto()  # an address that is named apart may be a tuple
    WAITS_WITHOUT_REGISTER = auto()  # the register of `s_waitcnt_vscnt` and its like must be null
    PLAIN_BOUND_CTRL = auto()  # `bound_ctrl:0` clears the bit, where older assembly sets it
    # Memory
    FULL_COUNTER_STALLS = auto()  # an access waits to issue until its counter has room
    XNACK = auto()
    SRAMECC = auto()
    NO_GDS = auto()  # only the instructions that require `gds` have it
    AGENT_REMOTE_ATOMICS = auto()
    FLUSHING_ATOMICS = auto()  # outside LDS, an atomic sum of 32 bits flushes in any mode
    WIDE_LDS_LOADS = auto()  # of 12 and 16 bytes a lane, to an address of 18 bits in m0
    SCALED_CONVERSIONS = auto()  # those of `specs.terms.conversions`
    SELECTS_RANGE_CHECK = auto()  # a buffer resource says how it is checked
    ARCHITECTED_SCRATCH = auto()
    SCRATCH_WITHOUT_ADDRESS = auto()
    SIGNED_SCRATCH_ADDRESSES = auto()  # the parts of one are added as they are
    # Errata
    DPP_MOVES_SHIFTED = auto()  # in a shift, DPP moves the value and not the distance
    FP8_VOP1_BUG = auto()
    LAST_SHIFT_DISTANCE_BUG = auto()  # the hazard shift64-distance
    MAD64_OVERLAP_BUG = auto()
    NEGATIVE_SCRATCH_OFFSET_BUG = auto()
    UNALIGNED_SCRATCH_OFFSET_BUG = auto()
    WAVE64_FORWARDING_BUG = auto()  # the hazards partial-forwarding and mask-write
    SIXTEEN_INITIAL_SGPRS = auto()
    TRAP_IS_NO_OP = auto()
    DUAL_INTERLOCK_BUG = auto()  # the hazard dual-interlock
    SYSTEM_STORE_BUG = auto()  # a plain store of system scope must find no other access pending
    SCALAR_REREAD_BUG = auto()  # the hazard sgpr-reread
    EXPORT_PRIORITY_BUG = auto()  # a wave must change its priority around exports


NO_FEATURE = Feature(0)
