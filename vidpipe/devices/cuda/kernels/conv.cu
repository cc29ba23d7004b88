// Convolutions with bias, residual and activation fused in, for compute capability 8.0 and up.
// Tensors are fp16 NHWC with channels padded to a multiple of 8; sums are fp32. Every variant adds
// in the same order, so a picture's result does not depend on the batch that it is in.

typedef unsigned short Half;

struct Conv {
    int images, height, width, channels;
    int out_height, out_width, out_channels;
    int kernel, stride, pad_top, pad_left;
    int depth;  // kernel * kernel * channels, padded to a multiple of 32
    float low, high;
};

__device__ __forceinline__ float2 widen(unsigned pair) {
    float2 f;
    asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
        : "=f"(f.x), "=f"(f.y) : "r"(pair));
    return f;
}

__device__ __forceinline__ unsigned activate(float low, float high, const Conv& c) {
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;"
        : "=r"(pair) : "f"(fminf(fmaxf(high, c.low), c.high)), "f"(fminf(fmaxf(low, c.low), c.high)));
    return pair;
}

__device__ __forceinline__ unsigned shared_address(const void* at) {
    return static_cast<unsigned>(__cvta_generic_to_shared(at));
}

// Copies 16 bytes to shared memory without waiting, or writes zeros there.
__device__ __forceinline__ void fetch(Half* to, const Half* from, bool real) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(shared_address(to)), "l"(from), "r"(real ? 16 : 0) : "memory");
}

__device__ __forceinline__ void load_fragments(unsigned (&r)[4], const Half* at) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(shared_address(at)) : "memory");
}

__device__ __forceinline__ void multiply_add(float (&sum)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// A convolution as a matrix product on the tensor cores: rows are output pixels, columns are output
// channels. Four warps share a ROWS x COLUMNS tile, and STAGES slices of depth 32 are in flight.
// `weights` is [out_channels padded to 64][depth].
template <int ROWS, int COLUMNS, int STAGES>
__device__ void dense(const Half* in, const Half* weights, const float* bias, const Half* residual, Half* out,
                      const Conv& c) {
    constexpr int PITCH = 40;  // 32 and a gap, which spreads the rows over the banks
    constexpr int STAGE = (ROWS + COLUMNS) * PITCH, WARP_ROWS = ROWS / 4;
    __shared__ __align__(16) Half tiles[STAGES * STAGE];

    const int across = (c.out_channels + COLUMNS - 1) / COLUMNS, pixels = c.images * c.out_height * c.out_width;
    const int row0 = blockIdx.x / across * ROWS, column0 = blockIdx.x % across * COLUMNS;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, line = threadIdx.x / 4, piece = threadIdx.x % 4 * 8;
    const bool pointwise = c.kernel == 1 && c.stride == 1 && c.width == c.out_width && c.height == c.out_height;

    int corner[ROWS / 32], top[ROWS / 32], left[ROWS / 32];
#pragma unroll
    for (int i = 0; i < ROWS / 32; ++i) {
        const int pixel = row0 + line + 32 * i;
        corner[i] = pixel, top[i] = left[i] = 0;
        if (!pointwise) {
            const int row = pixel / c.out_width, image = row / c.out_height;
            top[i] = (row - image * c.out_height) * c.stride - c.pad_top;
            left[i] = (pixel - row * c.out_width) * c.stride - c.pad_left;
            corner[i] = (image * c.height + top[i]) * c.width + left[i];
        }
        if (pixel >= pixels) top[i] = c.height;
    }

    const int slices = c.depth / 32;
    auto request = [&](int slice) {
        if (slice < slices) {
            Half* tile = tiles + slice % STAGES * STAGE + line * PITCH + piece;
            const int k = slice * 32 + piece;
            int channel = k, dy = 0, dx = 0;
            if (!pointwise) {
                const int tap = k / c.channels;
                channel = k - tap * c.channels, dy = tap / c.kernel, dx = tap - dy * c.kernel;
            }
#pragma unroll
            for (int i = 0; i < ROWS / 32; ++i) {
                const bool real = channel < c.channels && dy < c.kernel &&
                                  unsigned(top[i] + dy) < c.height && unsigned(left[i] + dx) < c.width;
                const size_t at = real ? size_t(corner[i] + dy * c.width + dx) * c.channels + channel : 0;
                fetch(tile + 32 * i * PITCH, in + at, real);
            }
#pragma unroll
            for (int i = 0; i < COLUMNS / 32; ++i)
                fetch(tile + (ROWS + 32 * i) * PITCH, weights + size_t(column0 + line + 32 * i) * c.depth + k, true);
        }
        asm volatile("cp.async.commit_group;" ::: "memory");
    };

    float sum[WARP_ROWS / 16][COLUMNS / 8][4] = {};
    for (int slice = 0; slice < STAGES - 1; ++slice) request(slice);
    for (int slice = 0; slice < slices; ++slice) {
        asm volatile("cp.async.wait_group %0;" :: "n"(STAGES - 2) : "memory");
        __syncthreads();
        request(slice + STAGES - 1);
        const Half* tile = tiles + slice % STAGES * STAGE;
#pragma unroll
        for (int k = 0; k < 32; k += 16) {
            unsigned a[WARP_ROWS / 16][4], b[4];
#pragma unroll
            for (int m = 0; m < WARP_ROWS / 16; ++m)
                load_fragments(a[m], tile + (warp * WARP_ROWS + m * 16 + lane % 16) * PITCH + k + lane / 16 * 8);
#pragma unroll
            for (int n = 0; n < COLUMNS / 8; n += 2) {
                load_fragments(b, tile + (ROWS + n * 8 + lane / 16 * 8 + lane % 8) * PITCH + k + lane / 8 % 2 * 8);
#pragma unroll
                for (int m = 0; m < WARP_ROWS / 16; ++m) {
                    multiply_add(sum[m][n], a[m], b[0], b[1]);
                    multiply_add(sum[m][n + 1], a[m], b[2], b[3]);
                }
            }
        }
    }
    __syncthreads();

    // Results pass through shared memory, so that they leave in 16-byte pieces.
    constexpr int OUT_PITCH = COLUMNS + 8;
    Half* staged = tiles + warp * WARP_ROWS * OUT_PITCH;
    const int first = row0 + warp * WARP_ROWS;
#pragma unroll
    for (int n = 0; n < COLUMNS / 8; ++n) {
        const int column = n * 8 + lane % 4 * 2;
        if (column0 + column >= c.out_channels) break;
        const float2 shift = *reinterpret_cast<const float2*>(bias + column0 + column);
#pragma unroll
        for (int part = 0; part < WARP_ROWS / 8; ++part) {
            const int row = part * 8 + lane / 4;
            float low = sum[part / 2][n][part % 2 * 2] + shift.x, high = sum[part / 2][n][part % 2 * 2 + 1] + shift.y;
            if (residual && first + row < pixels) {
                const float2 skip = widen(*reinterpret_cast<const unsigned*>(
                    residual + size_t(first + row) * c.out_channels + column0 + column));
                low += skip.x, high += skip.y;
            }
            *reinterpret_cast<unsigned*>(staged + row * OUT_PITCH + column) = activate(low, high, c);
        }
    }
    __syncwarp();
#pragma unroll
    for (int i = 0; i < WARP_ROWS * COLUMNS / 256; ++i) {
        const int row = (i * 32 + lane) / (COLUMNS / 8), column = lane % (COLUMNS / 8) * 8;
        if (first + row < pixels && column0 + column < c.out_channels)
            *reinterpret_cast<uint4*>(out + size_t(first + row) * c.out_channels + column0 + column) =
                *reinterpret_cast<const uint4*>(staged + row * OUT_PITCH + column);
    }
}

__device__ __forceinline__ void widen_eight(float (&to)[8], uint4 from) {
    const float2 a = widen(from.x), b = widen(from.y), c = widen(from.z), d = widen(from.w);
    to[0] = a.x, to[1] = a.y, to[2] = b.x, to[3] = b.y, to[4] = c.x, to[5] = c.y, to[6] = d.x, to[7] = d.y;
}

// A 3x3 depthwise convolution. Each thread makes 8 channels of RUN neighbouring pixels.
// `weights` is [9][channels].
template <int STRIDE, int RUN>
__device__ void depthwise(const Half* in, const Half* weights, const float* bias, Half* out, const Conv& c) {
    const int groups = c.channels / 8, runs = (c.out_width + RUN - 1) / RUN;
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= groups * runs * c.out_height) return;
    const int channel = at % groups * 8;
    at /= groups;
    const int x0 = at % runs * RUN, y0 = at / runs;
    in += size_t(blockIdx.y) * c.height * c.width * c.channels + channel;

    float sum[RUN][8];
#pragma unroll
    for (int i = 0; i < RUN * 8; ++i) sum[i / 8][i % 8] = bias[channel + i % 8];
#pragma unroll
    for (int dy = 0; dy < 3; ++dy) {
        constexpr int SPAN = (RUN - 1) * STRIDE + 3;
        const int y = y0 * STRIDE - c.pad_top + dy;
        uint4 row[SPAN];
#pragma unroll
        for (int i = 0; i < SPAN; ++i) {
            const int x = x0 * STRIDE - c.pad_left + i;
            row[i] = unsigned(y) < c.height && unsigned(x) < c.width
                         ? __ldg(reinterpret_cast<const uint4*>(in + (y * c.width + x) * c.channels))
                         : make_uint4(0, 0, 0, 0);
        }
#pragma unroll
        for (int dx = 0; dx < 3; ++dx) {
            float weight[8], value[8];
            widen_eight(weight, __ldg(reinterpret_cast<const uint4*>(weights + (dy * 3 + dx) * c.channels + channel)));
#pragma unroll
            for (int i = 0; i < RUN; ++i) {
                widen_eight(value, row[i * STRIDE + dx]);
#pragma unroll
                for (int j = 0; j < 8; ++j) sum[i][j] = fmaf(value[j], weight[j], sum[i][j]);
            }
        }
    }
    out += ((size_t(blockIdx.y) * c.out_height + y0) * c.out_width + x0) * c.channels + channel;
#pragma unroll
    for (int i = 0; i < RUN; ++i)
        if (x0 + i < c.out_width)
            *reinterpret_cast<uint4*>(out + i * c.channels) =
                make_uint4(activate(sum[i][0], sum[i][1], c), activate(sum[i][2], sum[i][3], c),
                           activate(sum[i][4], sum[i][5], c), activate(sum[i][6], sum[i][7], c));
}

#define LAYER(name) \
    extern "C" __global__ void __launch_bounds__(128) \
    name(const Half* in, const Half* weights, const float* bias, const Half* residual, Half* out, const Conv c)

LAYER(dense_128x64) { dense<128, 64, 3>(in, weights, bias, residual, out, c); }
LAYER(dense_128x32) { dense<128, 32, 2>(in, weights, bias, residual, out, c); }
LAYER(dense_64x32) { dense<64, 32, 6>(in, weights, bias, residual, out, c); }
LAYER(depthwise_1) { depthwise<1, 4>(in, weights, bias, out, c); }
LAYER(depthwise_2) { depthwise<2, 2>(in, weights, bias, out, c); }

struct Collecting {
    int values, channels, padded_channels, start, total;
};

// Copies one head, without its padding and as fp32, to its place in a joined output.
extern "C" __global__ void collect(const Half* head, float* out, const Collecting c) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= c.values) return;
    const size_t image = blockIdx.y, pixel = image * (c.values / c.channels) + at / c.channels;
    out[image * c.total + c.start + at] = widen(head[pixel * c.padded_channels + at % c.channels]).x;
}
