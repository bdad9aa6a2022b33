#include "textflag.h"

// STOPS sets a bit of DX for each of the 16 bytes at position AX that may end the run.
#define STOPS \
	MOVOU    (SI)(AX*1), X4 \
	MOVO     X0, X5         \
	PSUBUSB  X4, X5         \ // not 0 for a byte that is below
	PCMPGTB  X7, X5         \
	MOVO     X4, X6         \
	PCMPEQB  X1, X6         \
	POR      X6, X5         \
	MOVO     X4, X6         \
	PCMPEQB  X2, X6         \
	POR      X6, X5         \
	PAND     X3, X4         \
	POR      X4, X5         \
	PMOVMSKB X5, DX

// func endByVectors(text *byte, length, pos int, run uint32) int
TEXT ·endByVectors(SB), NOSPLIT, $0-40
	MOVQ text+0(FP), SI
	MOVQ length+8(FP), BX
	MOVQ pos+16(FP), AX
	MOVL run+24(FP), DX

	// Spread the run's four bytes over X0 (below), X1 and X2 (stops) and X3 (high).
	MOVQ      DX, X3
	PUNPCKLBW X3, X3
	PUNPCKLWL X3, X3
	PSHUFL    $0x00, X3, X0
	PSHUFL    $0x55, X3, X1
	PSHUFL    $0xAA, X3, X2
	PSHUFL    $0xFF, X3, X3
	PXOR      X7, X7
	SUBQ      $16, BX

loop:
	CMPQ  AX, BX
	JGE   last
	STOPS
	TESTL DX, DX
	JNZ   found
	ADDQ  $16, AX
	JMP   loop

last:
	// Read the text's last 16 bytes, count its end as a stop, and drop the bytes before the position.
	MOVQ AX, CX
	SUBQ BX, CX
	MOVQ BX, AX
	STOPS
	ORL  $0x10000, DX
	SHRL CX, DX
	ADDQ CX, AX

found:
	BSFL DX, DX
	ADDQ DX, AX
	MOVQ AX, ret+32(FP)
	RET
