// A week of London measles, with a thread for each particle. cuda_filter.py defines T, SMALL, TINY and
// RECIPROCAL. It is a yardstick and no library: its error bound misses one draw in 100,000 at a mean of 10.

__device__ __forceinline__ uint4 philox(unsigned a, unsigned b, unsigned c, unsigned d) {
    unsigned k0 = 1, k1 = 2;
    for (int i = 0; i < 10; i++, k0 += 0x9E3779B9u, k1 += 0xBB67AE85u) {
        unsigned long long p = 0xD2511F53ull * a, q = 0xCD9E8D57ull * c;
        a = (q >> 32) ^ b ^ k0; b = q; c = (p >> 32) ^ d ^ k1; d = p;
    }
    return {a, b, c, d};
}
// Four uniforms. Every lane calls it at the same places, so none waits for another's generator.
__device__ __forceinline__ void uniforms(T* u, unsigned id, unsigned step, unsigned site) {
    uint4 x = philox(id, step, site, 0), y = sizeof(T) == 8 ? philox(id, step, site, 1) : x;
    unsigned high[4] = {x.x, x.y, x.z, x.w}, low[4] = {y.x, y.y, y.z, y.w};
    for (int i = 0; i < 4; i++)
        u[i] = sizeof(T) == 4 ? ((high[i] >> 9) + T(0.5)) * T(1.1920928955078125e-7)
            : (((unsigned long long)high[i] << 20 | low[i] >> 12) + T(0.5)) * T(2.220446049250313e-16);
}
// The quantile of the law with P(k) / P(k - 1) = slope / k + offset, by a search from 0.
__device__ __forceinline__ T search(T u, T mass, T slope, T offset) {
    T rest = u - mass, k = 0;
    for (int i = 1; i < 64 && rest > 0 && mass > TINY; i++) { k += 1; mass *= slope * RECIPROCAL[i] + offset; rest -= mass; }
    return k;
}
// The same quantile, from a guess: sums the nearer tail, then walks. p = 0 stands for a Poisson of mean n.
__device__ __noinline__ T corrected(T u, T k, T n, T p) {
    k = max(k, T(0));
    if (p > 0) k = min(k, n);
    double m = n, j = k;
    T mass = p > 0 ? exp(lgamma(m + 1) - lgamma(j + 1) - lgamma(m - j + 1) + j * log(1. * p) + (m - j) * log1p(-1. * p))
                   : exp(j * log(m) - m - lgamma(j + 1));
    T offset = -p / (1 - p), slope = p > 0 ? -(n + 1) * offset : n, tail = 0, term = mass;
    if (u < T(0.5)) for (T i = k; i > 0 && term > TINY * u; i--) tail += term *= i / (slope + offset * i);
    else for (T i = k + 1; term > TINY * (1 - u); i++) tail += term *= slope / i + offset;
    T rest = u < T(0.5) ? u - tail - mass : tail - (1 - u);  // u less P(X <= k)
    while (rest > 0 && mass > 0) { k += 1; mass *= slope / k + offset; rest -= mass; }
    while (rest + mass <= 0 && k > 0) { rest += mass; mass /= slope / k + offset; k -= 1; }
    return k;
}
// A normal expansion of the quantile (Giles 2016; Giles and Beentjes 2024). Its floor is the answer unless it
// lies within its error of a whole number. The error here is Giles's for the Poisson, not proved for p > 0.
__device__ __forceinline__ T expanded(T u, T mean, T n, T p) {
    T q = 1 - p, w = normcdfinv(u), w2 = w * w, inverse = 1 / sqrt(mean * q), whole = floor(mean);
    T x = mean - whole + mean * q * inverse * w + (2 + 2 * p + (q - p) * w2) * T(1. / 6)
        + (14 * p * q - 2 - (1 + 2 * p * q) * w2) * w * inverse * T(1. / 72);
    T error = (T(1. / 40) + w2 * (T(1. / 80) + w2 * T(1. / 160))) * inverse * inverse, k = floor(x + error);
    return k > x - error ? corrected(u, whole + k, n, p) : whole + k;
}
__device__ __forceinline__ T binomial(T u, T n, T chance) {
    T p = min(chance, 1 - chance), k;
    if (n * p < SMALL) { T odds = p / (1 - p); k = min(n, search(u, exp(n * log1p(-p)), (n + 1) * odds, -odds)); }
    else k = expanded(u, n * p, n, p);
    return chance > T(0.5) ? n - k : k;
}
__device__ __forceinline__ T poisson(T u, T mean) {
    return mean < SMALL ? search(u, exp(-mean), mean, 0) : expanded(u, mean, mean, 0);
}
__device__ __forceinline__ T small_gamma(unsigned id, unsigned step, T shape) {
    T d = shape + T(2. / 3), c = 1 / sqrt(9 * d), u[4], v;
    for (unsigned site = 2;; site++) {
        uniforms(u, id, step, site);
        T z = normcdfinv(u[0]);
        v = 1 + c * z; v = v * v * v;
        if (v > 0 && log(u[1]) < z * z / 2 + d - d * v + d * log(v)) break;
    }
    return d * v * exp(log(u[2]) * (1 / shape));
}
extern "C" __global__ void week(T* x, T* weight, int count, int row, T start, T pop, T births, T cases) {
    int id = blockIdx.x * blockDim.x + threadIdx.x;
    if (id >= count) return;
    const T h = 1 / 365.25, mu = 0.02, noise = 0.0878 * 0.0878;
    T n[3] = {x[id], x[count + id], x[2 * count + id]}, c = 0;
    for (int day = 0; day < 7; day++) {
        T u[8];
        uniforms(u, id, 7 * row + day, 0);
        uniforms(u + 4, id, 7 * row + day, 1);
        T t = start + day * h, f = t - floor(t), d = f * T(365.25);
        bool term = (d >= 7 && d <= 100) || (d >= 115 && d <= 199) || (d >= 252 && d <= 300) || (d >= 308 && d <= 356);
        T beta = T(56.8) * (term ? T(1 + 0.554 * 0.2411 / 0.7589) : T(1 - 0.554)) * -expm1(-(T(30.4) + mu) * h) / h;
        T force = beta * exp(T(0.976) * log(n[2] + T(2.9))) / pop * small_gamma(id, 7 * row + day, h / noise) * noise / h;
        T in = poisson(u[6], births * (T(0.443) * h + (abs(f - T(251. / 365)) < h / 2 ? T(0.557) : 0)));
        #pragma unroll
        for (int j = 0; j < 3; j++) {
            T rate = j == 0 ? force : j == 1 ? T(28.9) : T(30.4);
            T out = binomial(u[j], n[j], -expm1(-(rate + mu) * h)), on = out - binomial(u[3 + j], out, mu / (rate + mu));
            n[j] += in - out; in = on;
        }
        c += in;
    }
    for (int j = 0; j < 3; j++) x[j * count + id] = n[j];
    T m = T(0.488) * c, s = sqrt(2 * m * (T(0.512) + T(0.116 * 0.116) * m)) + T(1e-18), z = abs(cases - m);
    T chance = cases > 0 ? erfc((z - T(0.5)) / s) - erfc((z + T(0.5)) / s) : erfc((m - T(0.5)) / s);
    weight[id] = cases < 0 ? 1 : chance / 2 + T(1e-18);
}
