// A tile is up to TILE positions of one bucket, so a block needs one stack's weights however many stacks there are.

__device__ inline int count_tiles(const int* starts, int bucket) {
    return (starts[bucket + 1] - starts[bucket] + TILE - 1) / TILE;
}

struct Tile {
    int bucket, first, count;  // `first` is a place in the order by bucket; `count` is 0 beyond the last tile
};

__device__ inline Tile find_tile(const int* starts, int buckets, int tile) {
    for (int bucket = 0; bucket < buckets; ++bucket) {
        const int first = starts[bucket] + tile * TILE;
        if (first < starts[bucket + 1]) return {bucket, first, min(TILE, starts[bucket + 1] - first)};
        tile -= count_tiles(starts, bucket);
    }
    return {};
}
