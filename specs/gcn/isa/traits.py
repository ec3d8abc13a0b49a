"""What an opcode does that its operands do not show. The last column of its row lists these."""

from enum import Flag, auto


class Trait(Flag):
    # These follow from the format, and no row lists them.
    SCALAR = auto()
    DATA_SHARE = auto()
    LDS_DIRECT = auto()
    GLOBAL = auto()
    SCRATCH = auto()
    BUFFER = auto()
    IMAGE = auto()
    # Registers that are used and not named
    READS_SCC = auto()
    READS_VCC = auto()
    READS_EXEC = auto()
    READS_M0 = auto()
    READS_FLAT_SCRATCH = auto()  # where that is a pair of SGPRs, and the wave has to set it
    WRITES_SCC = auto()
    WRITES_EXEC = auto()
    WRITES_M0 = auto()
    ACCUMULATES = auto()  # it reads its destination
    SWAPS = auto()  # it reads and writes both operands
    MOVES_POINTER = auto()  # it writes its address
    INDEXED = auto()  # m0 chooses a register
    SETS_INDEXING = auto()  # it decides whether m0 chooses the registers of those that follow
    READS_M0_EARLY = auto()
    # Control
    BRANCH = auto()  # it may go to its label, or go on
    JUMP = auto()  # it goes to its label
    COMPUTED_JUMP = auto()
    CALL = auto()
    END = auto()
    BARRIER = auto()
    WAIT = auto()  # for a memory counter
    NAMED_BARRIER = auto()  # it works on a barrier other than that of the group
    PAUSE = auto()  # it does nothing but take time, as a wait does
    MESSAGE = auto()
    GETS_HWREG = auto()
    SETS_HWREG = auto()
    # Memory
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()  # outside LDS
    COMPARE_SWAP = auto()
    RESOURCE = auto()  # a scalar access through a buffer resource
    SAMPLER = auto()
    GATHER = auto()
    RAY = auto()
    LOW_HALF = auto()  # its data is that half of a VGPR, and a load leaves the other alone
    HIGH_HALF = auto()
    TWO_ADDRESSES = auto()
    STRIDE64 = auto()
    NO_MEMORY = auto()  # it only passes through the LDS hardware
    NO_ADDRESS = auto()  # no operand has the address in LDS
    TRANSPOSES = auto()  # the lanes of a whole wave exchange the parts of what they read
    WAVE_SYNC = auto()
    # Arithmetic
    FLOAT = auto()
    COMPARE = auto()  # of two scalar operands, into scc
    COMPARES_LANES = auto()  # into a named mask
    MASK_SOURCE = auto()  # its last operand is a lane mask
    TRANSCENDENTAL = auto()
    PACKED = auto()
    DOT = auto()
    MATRIX = auto()
    DOUBLE_MATRIX = auto()  # it is a MATRIX too
    MIXES_FORMATS = auto()  # a MATRIX whose `cbsz` and `blgp` give the formats of its factors
    STOCHASTIC = auto()
    NIBBLES = auto()  # it writes two 4-bit floats to one byte of its destination
    INTERPOLATES = auto()
    PERMUTES = auto()
    NO_OVERLAP = auto()  # the destination overlaps no source
    NO_LDS_DIRECT = auto()  # `lds_direct` cannot be its source


NO_TRAIT = Trait(0)
WHOLE_WAVE = Trait.MATRIX | Trait.TRANSPOSES  # either one acts in every lane, whatever exec is
