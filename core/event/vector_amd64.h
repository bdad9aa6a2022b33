// SPREAD fills a vector with a byte that is given four times. It uses DX.
#define SPREAD(bytes, vector) \
	MOVL   $bytes, DX \
	MOVQ   DX, vector \
	PSHUFL $0, vector, vector

// CONSTANTS fills X4 to X7 for MARK.
#define CONSTANTS \
	SPREAD(0x02020202, X4) \
	SPREAD(0x20202020, X5) \
	SPREAD(0x5C5C5C5C, X6) \
	PXOR X7, X7

// MARK sets a bit of mask for each special in X0: a quote, a backslash or a control character. It uses X0 and X1.
#define MARK(mask) \
	MOVO     X0, X1 \
	PXOR     X4, X1 \ // which moves the quote to 0x20, next to the control characters
	PSUBUSB  X5, X1 \
	PCMPEQB  X7, X1 \
	PCMPEQB  X6, X0 \
	POR      X1, X0 \
	PMOVMSKB X0, mask
