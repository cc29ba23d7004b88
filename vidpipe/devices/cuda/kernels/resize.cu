// Bilinear resize of NHWC uint8 images, sampled at pixel centres as cv2.resize does.
// Weights have 12 bits, so a blend in x and then y leaves the result in a word's top byte.

typedef unsigned char Byte;

struct Resize {
    double step_x, step_y;
    int width, height, out_width, out_height;
    int canvas_width, canvas_height;  // the output may be a window of a larger image
    int rows;                         // output rows for each thread of `strips`
    int unused;                       // pads the struct to a multiple of 8 bytes
};

// The first of the two samples around output position `at`, and the weight of the second.
__device__ __forceinline__ void locate(int at, double step, int size, int& first, unsigned& weight) {
    const long long fixed = __double2ll_rn((at + 0.5) * (step * 4096) - 2048);
    const long long inside = min(max(fixed, 0LL), (size - 1) * 4096LL);
    first = max(min(int(inside >> 12), size - 2), 0);
    weight = inside - first * 4096LL;
}

// For shrinking, and for any shape that `strips` cannot take. A thread makes one pixel in each of four
// rows, and asks for all its bytes before it uses any.
template <int C>
__device__ void pixels(const Byte* __restrict__ in, Byte* __restrict__ out, const Resize& r) {
    const unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    const int x = at % r.out_width, y0 = at / r.out_width * 4;
    if (y0 >= r.out_height) return;
    int column;
    unsigned wx, wy[4];
    locate(x, r.step_x, r.width, column, wx);
    const size_t pitch = size_t(r.width) * C, down = r.height > 1 ? pitch : 0;
    const int right = r.width > 1 ? C : 0;
    in += blockIdx.y * pitch * r.height + column * C;

    unsigned taps[4][4][C];
#pragma unroll
    for (int i = 0; i < 4; ++i) {
        int row;
        locate(min(y0 + i, r.out_height - 1), r.step_y, r.height, row, wy[i]);
        const Byte* p = in + row * pitch;
#pragma unroll
        for (int c = 0; c < C; ++c) {
            taps[i][0][c] = p[c], taps[i][1][c] = p[right + c];
            taps[i][2][c] = p[down + c], taps[i][3][c] = p[down + right + c];
        }
    }
    out += ((size_t(blockIdx.y) * r.canvas_height + y0) * r.canvas_width + x) * C;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
        for (int c = 0; c < C; ++c) {
            const unsigned upper = taps[i][0][c] * (4096 - wx) + taps[i][1][c] * wx;
            const unsigned lower = taps[i][2][c] * (4096 - wx) + taps[i][3][c] * wx;
            const unsigned value = upper * (4096 - wy[i]) + lower * wy[i] + (1u << 23);
            if (y0 + i < r.out_height) out[size_t(i) * r.canvas_width * C + c] = value >> 24;
        }
    }
}

// For enlarging, where writing is the cost. A thread owns 8 bytes of each of r.rows rows, and keeps the
// two source rows around it, already blended in x, in registers. Output rows must be 8-byte aligned.
template <int C>
__device__ void strips(const Byte* __restrict__ in, Byte* __restrict__ out, const Resize& r) {
    const unsigned at = blockIdx.x * blockDim.x + threadIdx.x, across = r.out_width * C / 8;
    const int byte0 = at % across * 8, y0 = at / across * r.rows, y1 = min(y0 + r.rows, r.out_height);
    if (y0 >= r.out_height) return;
    unsigned offset[8], wx[8], lower[8] = {}, base[8], slope[8];
#pragma unroll
    for (int i = 0; i < 8; ++i) {
        int column;
        locate((byte0 + i) / C, r.step_x, r.width, column, wx[i]);
        offset[i] = column * C + (byte0 + i) % C;
    }
    const size_t pitch = size_t(r.width) * C, out_pitch = size_t(r.canvas_width) * C;
    in += blockIdx.y * pitch * r.height;
    out += (size_t(blockIdx.y) * r.canvas_height + y0) * out_pitch + byte0;

    auto advance = [&](int row) {
        const Byte* p = in + row * pitch;
#pragma unroll
        for (int i = 0; i < 8; ++i) {
            const unsigned next = p[offset[i]] * (4096 - wx[i]) + (p + C)[offset[i]] * wx[i];
            base[i] = lower[i] * 4096 + (1u << 23), slope[i] = next - lower[i], lower[i] = next;
        }
    };

    // Positions in y advance in 1/2^32 of a row, which costs less than `locate` does.
    const long long stride = __double2ll_rn(r.step_y * 4294967296.0), limit = (r.height - 1LL) << 32;
    long long position = __double2ll_rn(((y0 + 0.5) * r.step_y - 0.5) * 4294967296.0) + (1 << 19);
    int loaded = min(int(max(position, 0LL) >> 32), r.height - 2);
    const int last = min(int((position + stride * r.rows) >> 32) + 1, r.height - 1);
    for (int row = loaded + 1; row <= last; ++row)
        asm volatile("prefetch.global.L2 [%0];" :: "l"(in + row * pitch + offset[0]));
    advance(loaded);
    for (int y = y0; y < y1; ++y, position += stride, out += out_pitch) {
        const long long inside = min(max(position, 0LL), limit);
        while (loaded <= min(int(inside >> 32), r.height - 2)) advance(++loaded);
        const unsigned wy = unsigned(inside >> 20) - (loaded - 1) * 4096u;
        unsigned v[8];
#pragma unroll
        for (int i = 0; i < 8; ++i) v[i] = base[i] + slope[i] * wy;
        __stcs(reinterpret_cast<uint2*>(out),
               make_uint2(__byte_perm(__byte_perm(v[0], v[1], 0x73), __byte_perm(v[2], v[3], 0x73), 0x5410),
                          __byte_perm(__byte_perm(v[4], v[5], 0x73), __byte_perm(v[6], v[7], 0x73), 0x5410)));
    }
}

#define KERNELS(C) \
    extern "C" __global__ void pixels_##C(const Byte* in, Byte* out, const Resize r) { pixels<C>(in, out, r); } \
    extern "C" __global__ void strips_##C(const Byte* in, Byte* out, const Resize r) { strips<C>(in, out, r); }

KERNELS(1)
KERNELS(2)
KERNELS(3)
KERNELS(4)
