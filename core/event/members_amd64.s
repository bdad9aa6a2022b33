#include "go_asm.h"
#include "textflag.h"
#include "vector_amd64.h"

#define SPECIALS(offset, mask) \
	MOVOU offset(SI)(R14*1), X0 \
	MARK(mask)

// BLOCK sets a bit of mask for each special in the 64 bytes at an offset from R14.
#define BLOCK(offset, mask) \
	SPECIALS(offset, mask)   \
	SPECIALS(offset+16, CX)  \
	SPECIALS(offset+32, DX)  \
	SPECIALS(offset+48, R13) \
	SHLQ $16, CX             \
	SHLQ $32, DX             \
	SHLQ $48, R13            \
	ORQ  CX, mask            \
	ORQ  R13, DX             \
	ORQ  DX, mask

// WINDOW sets DX to the specials of the 64 bytes after an index, and tests it. It cuts them from those of two
// blocks, which are marked ahead of time, so that no member waits for a vector.
#define WINDOW(index, again, ready) \
again:                \
	MOVQ  index, CX   \
	SUBQ  R14, CX     \
	CMPQ  CX, $64     \
	JB    ready       \
	MOVQ  R12, R15    \
	ADDQ  $64, R14    \
	BLOCK(65, R12)    \
	JMP   again       \
ready:                \
	MOVQ  R15, DX     \
	SHRQ  CX, R12, DX \
	TESTQ DX, DX

// DIGITS moves R9 from a digit to the first byte after it that is none, and sets CX to that less '0'.
#define DIGITS(loop) \
loop:                         \
	INCQ    R9                \
	CMPQ    R9, BX            \
	JGE     done              \
	MOVBLZX (SI)(R9*1), CX    \
	SUBL    $'0', CX          \
	CMPL    CX, $9            \
	JBE     loop

// func membersByVectors(data []byte, i int, nodes []node, sketch *keySketch) (next, length int)
//
// AX is the quote that opens a key, R8 the one that closes it, and R9 the end of the value. R15 and R12 are the
// specials of the two blocks after R14. R10 is the number of nodes. Nothing is stored before "take".
TEXT ·membersByVectors(SB), NOSPLIT, $0-80
	MOVQ   data_base+0(FP), SI
	MOVQ   data_len+8(FP), BX
	MOVQ   i+24(FP), AX
	MOVQ   nodes_len+40(FP), R10
	IMUL3Q $node__size, R10, DI
	ADDQ   nodes_base+32(FP), DI  // the next node
	MOVQ   sketch+56(FP), R11
	MOVQ   AX, R14
	CONSTANTS
	BLOCK(1, R15)
	BLOCK(65, R12)

member:
	CMPQ R10, nodes_cap+48(FP)
	JGE  done
	WINDOW(AX, keyAhead, keyInReach)
	JZ   done
	BSFQ DX, R8
	LEAQ 1(AX)(R8*1), R8
	CMPW (SI)(R8*1), $0x3A22 // ":
	JNE  done
	LEAQ 2(R8), R9
	CMPB (SI)(R9*1), $'"'
	JNE  scalar

	// The value ends at the next special after the two quotes around the colon.
	MOVQ AX, R9
	LEAQ -1(DX), CX
	ANDQ CX, DX
	JZ   done
	LEAQ -1(DX), CX
	ANDQ CX, DX
	JNZ  closing

longer:
	ADDQ $64, R9
	CMPQ R9, BX
	JGE  done
	WINDOW(R9, textAhead, textInReach)
	JZ   longer

closing:
	BSFQ DX, DX
	LEAQ 2(R9)(DX*1), R9
	CMPB -1(SI)(R9*1), $'"'
	JNE  done

separator:
	CMPQ R9, BX
	JGE  done
	CMPB (SI)(R9*1), $'}'
	JEQ  take
	CMPW (SI)(R9*1), $0x222C // ,"
	JNE  done

take:
	INCQ R10
	LEAL 1(AX), CX
	LEAL 2(R8), DX
	MOVL CX, node_key(DI)
	MOVL R8, node_keyEnd(DI)
	MOVL DX, node_start(DI)
	MOVL R9, node_end(DI)
	MOVL R10, node_next(DI)
	MOVL $const_verbatim, node_state(DI) // which clears the fields after it
	ADDQ $node__size, DI

	// This is keySketch.add.
	MOVL    R8, DX
	SUBL    CX, DX
	IMUL3L  $67, DX, DX
	MOVBLZX 1(SI)(AX*1), CX
	IMUL3L  $29, CX, CX
	ADDL    DX, CX
	MOVBLZX -1(SI)(R8*1), DX
	ADDL    DX, CX
	MOVL    $1, R13
	SHLQ    CX, R13
	SHRL    $6, CX
	ANDL    $7, CX
	MOVQ    keySketch_bits(R11)(CX*8), DX
	MOVQ    DX, R8
	ORQ     R13, DX
	MOVQ    DX, keySketch_bits(R11)(CX*8)
	ANDQ    R13, R8
	ORQ     R8, keySketch_clashes(R11)

	LEAQ 1(R9), AX
	CMPB (SI)(R9*1), $','
	JEQ  member
	MOVQ R9, AX

done:
	MOVQ AX, next+64(FP)
	MOVQ R10, length+72(FP)
	RET

scalar:
	CMPB (SI)(R9*1), $'9'
	JHI  word
	CMPB (SI)(R9*1), $'-'
	JNE  number
	INCQ R9

number:
	MOVBLZX (SI)(R9*1), CX
	SUBL    $'1', CX
	CMPL    CX, $8
	JBE     whole
	CMPB    (SI)(R9*1), $'0'
	JNE     done
	INCQ    R9
	CMPB    (SI)(R9*1), $'.'
	JEQ     fraction
	JMP     separator

	DIGITS(whole)
	CMPL CX, $('.'-'0')
	JNE  separator

fraction:
	INCQ    R9
	MOVBLZX (SI)(R9*1), CX
	SUBL    $'0', CX
	CMPL    CX, $9
	JA      done
	DIGITS(decimals)
	JMP     separator

word:
	MOVL (SI)(R9*1), CX
	ADDQ $4, R9
	CMPL CX, $0x65757274 // true
	JEQ  separator
	CMPL CX, $0x6C6C756E // null
	JEQ  separator
	CMPL CX, $0x736C6166 // fals
	JNE  done
	INCQ R9
	CMPB -1(SI)(R9*1), $'e'
	JEQ  separator
	JMP  done
