/* The integer kernels for AVX-512 VNNI, built on the immintrin.h of this folder. */
#include "std_ops/integer/depthwise_kernels.c"
#include "std_ops/integer/map_kernels.c"
#include "std_ops/integer/product_kernels.c"
