// A tile is up to TILE positions of one bucket, so a block needs one stack's weights however many stacks there are.

// There is room for a short tile after each bucket's full ones, so no bucket's place needs a sum over the others.
__device__ inline int first_tile(const int* starts, int bucket) { return starts[bucket] / TILE + bucket; }

__device__ inline int count_tiles(const int* starts, int bucket) {
    return (starts[bucket + 1] - starts[bucket] + TILE - 1) / TILE;
}

struct Tile {
    int bucket, first, count;  // `first` is a place in the order by bucket; `count` is 0 for a tile that isn't used
};

// For whole warps.
__device__ inline Tile find_tile(const int* starts, int buckets, int tile) {
    int bucket = -1;
    for (int first = 0; first < buckets; first += WARP) {
        const int each = first + threadIdx.x % WARP;
        bucket += __popc(__ballot_sync(ALL_LANES, each < buckets && first_tile(starts, each) <= tile));
    }
    const int first = starts[bucket] + (tile - first_tile(starts, bucket)) * TILE;
    return {bucket, first, max(min(TILE, starts[bucket + 1] - first), 0)};
}
