#include "textflag.h"
#include "vector_amd64.h"

// SPECIALS copies the 16 bytes at an offset of the block, and sets a bit of mask for each that must be escaped.
#define SPECIALS(offset, mask) \
	MOVOU offset(SI)(AX*1), X0 \
	MOVOU X0, offset(DI)(AX*1) \
	MARK(mask)

// func escapeByVectors(dst, text *byte, length int) (read, written int)
TEXT ·escapeByVectors(SB), NOSPLIT, $0-40
	MOVQ dst+0(FP), DI      // moves on by one with each backslash that is added
	MOVQ text+8(FP), SI
	MOVQ length+16(FP), BX
	XORL AX, AX             // the position of the block
	CONSTANTS

block:
	SPECIALS(0, DX)
	SPECIALS(16, R8)
	SPECIALS(32, R9)
	SPECIALS(48, R10)
	SHLQ $16, R8
	SHLQ $32, R9
	SHLQ $48, R10
	ORQ  R8, DX
	ORQ  R10, R9
	ORQ  R9, DX
	JZ   next

special:
	BSFQ DX, CX
	ADDQ AX, CX
	CMPQ CX, BX
	JGE  end
	CMPB (SI)(CX*1), $0x20
	JB   control

	// Add a backslash, and copy what follows it again.
	MOVB  $0x5C, (DI)(CX*1)
	INCQ  DI
	MOVOU (SI)(CX*1), X0
	MOVOU 16(SI)(CX*1), X1
	MOVOU 32(SI)(CX*1), X2
	MOVOU 48(SI)(CX*1), X3
	MOVOU X0, (DI)(CX*1)
	MOVOU X1, 16(DI)(CX*1)
	MOVOU X2, 32(DI)(CX*1)
	MOVOU X3, 48(DI)(CX*1)
	LEAQ  -1(DX), R8
	ANDQ  R8, DX
	JNZ   special

next:
	ADDQ $64, AX
	CMPQ AX, BX
	JL   block

end:
	MOVQ BX, CX

control:
	MOVQ CX, read+24(FP)
	SUBQ dst+0(FP), DI
	ADDQ DI, CX
	MOVQ CX, written+32(FP)
	RET
