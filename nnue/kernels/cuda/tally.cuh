// The counters that sort_entries.cu keeps and sum_by_row.cu reads.

constexpr int SIZE_CLASSES = BLOCK;

struct Tally {  // starts as zeros
    int rows_in_class[SIZE_CLASSES];
    int entries, present_rows, hot_rows;
};
