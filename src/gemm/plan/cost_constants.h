#pragma once

namespace kernlet::detail {

/// The cost model's constants, fitted to an H100. `python -m benchmarks.fit` rewrites their values.
/// A row is one row of a k-block, which is 128 bytes.
struct CostConstants {
  double fp8_single_warpgroup = 1.73;  ///< Factor on FP8's MMAs with no second warpgroup.
  double shared_read = 0.93;           ///< Clocks for each row that an MMA reads.
  double receive = 1.76;               ///< Clocks for each row that a multiprocessor receives.
  double k_block = 81;                 ///< Clocks of the producer's code for each k-block.
  double stage = 73;                   ///< Clocks of its code for each stage.

  double epilogue = 3.6;                 ///< Factor on the epilogue's own estimate.
  double operand = 0.11;                 ///< Clocks for each byte of an (M, N) operand.
  double operand_ping_pong = 0.22;       ///< The same, where half as many warps read it.
  double operand_ping_pong_160 = 0.25;   ///< The same, for a tile up to 160 wide.
  double operand_ping_pong_wide = 0.36;  ///< The same, for a wider one, which lacks registers.
  double last_epilogue = 1.2;            ///< Factor on the ping-pong epilogue that nothing hides.
  double idle_speedup = 0.12;            ///< Fraction of time saved if all others were idle.

  double l2_rows = 36;           ///< Rows that L2 delivers in a clock.
  double l2_a = 0.194;           ///< Fraction of A's rows that count against that.
  double l2_b = 0.72;            ///< Fraction of B's, where neighbours read the same rows.
  double l2_b_swapped = 0.87;    ///< The same, for swapped tiles.
  double l2_b_ping_pong = 0.58;  ///< The same, for ping-pong pairs that share A.
  double power_rows = 2000;      ///< Rows from L2 whose power costs one clock.
  double dram_bytes = 2000;      ///< Bytes that DRAM delivers in a clock.

  double start_row = 9.8;      ///< Clocks for each row of the first k-block.
  double start_cluster = 400;  ///< Clocks to start a cluster that multicasts.
  double start_swapped = 255;  ///< Clocks to start and end a swapped tile.
  double reduce = 1000;        ///< Clocks for a split-K reduction.
  double reduce_item = 0.64;   ///< Clocks for each item of its tile.
};

}  // namespace kernlet::detail
