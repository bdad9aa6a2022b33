#include "textflag.h"

// func prefetch(data []byte)
TEXT ·prefetch(SB), NOSPLIT, $0-24
	MOVQ data_base+0(FP), AX
	MOVQ data_len+8(FP), BX
	ADDQ AX, BX

line:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JB         line
	RET
