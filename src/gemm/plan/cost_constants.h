#pragma once

namespace kernlet::detail {

/// What the cost model cannot derive. `python -m benchmarks.fit` finds the values, and writes them
/// to fitted_constants.h. A row is one row of a k-block, which is 128 bytes.
struct CostConstants {
  // The mainloop.
  double one_warpgroup;    ///< Factor on FP8's MMAs, or on mma.sync, with no second warpgroup.
  double mma_gap_swapped;  ///< Clocks between the k-blocks of a swapped tile's only warpgroup.
  double shared_read;      ///< Clocks for each row that an MMA reads.
  double request;          ///< Clocks for each row that it requests.
  double mn_major_a;       ///< Factor on that for an MN-major A.
  double mn_major_b;       ///< Factor on that for an MN-major B.
  double cold;             ///< Factor on that for the weights, which come from DRAM.
  double misaligned;       ///< Fraction added to that where a row spans two cache lines.
  double outside;          ///< Clocks for each requested row outside the matrix.
  double ragged_box;       ///< Clocks for a copy that has any such row.
  double shared_line;   ///< Clocks for each other row in a row's cache line, if all blocks read it.
  double k_block;       ///< Clocks of the producer's code for each k-block.
  double stage;         ///< Clocks of its code for each stage.
  double latency;       ///< Clocks from a request to its data.
  double latency_cold;  ///< Clocks more for weights that no other block has loaded.
  double work_item;     ///< Clocks to begin a tile.
  double work_item_alone;   ///< The same, for an Ampere block with no other beside it.
  double gather;            ///< Clocks for each row that a producer warp gathers.
  double promotion;         ///< Clocks of a wait for MMAs whose sums are then scaled.
  double promotion_column;  ///< Clocks to scale each column.
  double decode;            ///< Clocks to decode 128 rows of 4-bit weights.
  double decode_fma;        ///< The same, where one FMA decodes each pair.
  double decode_mma;        ///< Fraction of the MMAs that decoding does not overlap.
  double decode_alone;      ///< Clocks more with no second warpgroup.
  double decode_mma_alone;  ///< Fraction more with no second warpgroup.

  // The epilogue. A band is 64 rows of one warpgroup.
  double math;               ///< Factor on the epilogue's own estimate.
  double math_alone;         ///< The same, where one warpgroup does a whole tile.
  double operand;            ///< Clocks for each byte of an (M, N) operand.
  double operand_ping_pong;  ///< The same, where half as many warps read it.
  double operand_wide;       ///< The same, for a tile that leaves few registers.
  double store;              ///< Clocks for each item of the result.
  double staged_column;      ///< Clocks for each column of a band that goes through shared memory.
  double direct_column;      ///< The same, for a narrow tile, which TMA does not store.
  double swapped_column;     ///< The same, for a narrow swapped one.
  double transpose;          ///< Clocks for each item that a warpgroup transposes.
  double ragged_columns;     ///< Clocks for a band that ends inside a staging tile.
  double ragged_rows;        ///< Clocks for a swapped tile that ends inside a band.
  double hidden_epilogue;    ///< Fraction of a ping-pong epilogue that delays the other's MMAs.
  double last_epilogue;      ///< Factor on the last epilogue, which nothing overlaps.
  double decoded_item;   ///< Clocks for each item of a tile that decodes, and so has narrow warps.
  double compound_item;  ///< Clocks for each item of each result of a compound epilogue.
  double compound;       ///< Factor on all of a compound epilogue's clocks for each item.
  double
      compound_unrolled;  ///< Added to that for each 128 items of a thread, whose code is longer.

  // Memory and power.
  double l2_rows;              ///< Rows that L2 delivers in a clock.
  double neighbours;           ///< Blocks whose requests for one row merge on the way to L2.
  double neighbours_b;         ///< The same, for B.
  double neighbours_clusters;  ///< The same, in a launch with clusters.
  double out_of_step;          ///< Odds that a Hopper block is too far out of step for that.
  double drift;                ///< Added to those for each later wave.
  double drift_compound;       ///< Added for each of the first two, with a compound epilogue.
  double dram;                 ///< Factor on the time at DRAM's peak rate.
  double dram_result;          ///< Fraction of the result's bytes that count against that rate.
  double dram_again;           ///< Fraction of the bytes that later waves read again.
  double power_mma;            ///< Clocks lost to power for each clock of MMAs.
  double power_shared;         ///< The same, for each row that they read.
  double power_l2;             ///< The same, for each row from L2.
  double power_dram;           ///< Clocks lost for each clock of DRAM.

  // The start.
  double start;            ///< Clocks to start and end any kernel.
  double start_cluster;    ///< Clocks more with clusters.
  double start_swapped;    ///< Clocks more with a swapped tile.
  double start_warpgroup;  ///< Clocks for each warpgroup.
  double start_stage;      ///< Clocks for each stage.
  double start_row;        ///< Clocks for each row of the first stage.

  // The sum over the parts of K.
  double reduce;          ///< Clocks for a reduction within a cluster.
  double reduce_item;     ///< Clocks for each item that a block sends.
  double reduce_part;     ///< Clocks for each block.
  double reduce_swapped;  ///< Clocks more where whole warpgroups own the sums.
  double fixup;           ///< Clocks for the second kernel.
  double fixup_byte;      ///< Clocks for each byte of the workspace.
  double fixup_slice;     ///< Clocks for each slice.
  double partial_store;   ///< Clocks for each item that a block stores in the workspace.
};

}  // namespace kernlet::detail
