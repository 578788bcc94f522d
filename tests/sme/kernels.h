#include <arm_sme.h>

#define STREAMING __arm_streaming
#define COMPATIBLE __arm_streaming_compatible
typedef float Floats __attribute__((vector_size(16)));

Floats normal_callee(float x, Floats v);
float normal_scalar(float x);
float streaming_callee(float x, double y) STREAMING;
Floats streaming_sum(Floats a, Floats b, Floats c) STREAMING;
float compatible_callee(float x) COMPATIBLE;

