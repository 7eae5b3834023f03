// Lets one of CUTLASS's Hopper mainloops take a slice of K.
#pragma once

#include <kernlet/gemm/cutlass/sm90_epilogue.cuh>

namespace kernlet::gemm {

/// CUTLASS's kernel is told of a batch of short GEMMs, one for each slice. The tensor maps describe
/// the one long GEMM, and TMA fills with zeros what the last slice lacks.
template <class Mainloop>
struct SlicingMainloop : Mainloop {
  struct Arguments : Mainloop::Arguments {
    /// 0 if there are no slices.
    int whole_k;
  };
  struct Params : Mainloop::Params {
    int k_tiles_per_slice;
  };

  static Params to_underlying_arguments(ProblemShape shape, const Arguments& arguments, void*) {
    int k_tiles = 0;
    if (arguments.whole_k > 0) {
      k_tiles = cute::get<2>(shape) / cute::size<2>(typename Mainloop::TileShape{});
      shape = {cute::get<0>(shape), cute::get<1>(shape), arguments.whole_k, 1};
    }
    return {Mainloop::to_underlying_arguments(shape, arguments, nullptr), k_tiles};
  }

  template <class Pipeline, class State, class Inputs, class Coordinates, class Iterator,
            class... Rest>
  CUTLASS_DEVICE void load(const Params& params, Pipeline pipeline, State state,
                           const Inputs& inputs, const Coordinates& at, Iterator, Rest&&... rest) {
    using namespace cute;
    const int batch = params.k_tiles_per_slice > 0 ? 0 : get<3>(at);
    Mainloop::load(params, pipeline, state, inputs, make_coord(get<0>(at), get<1>(at), _, batch),
                   Counter{get<3>(at) * params.k_tiles_per_slice}, rest...);
  }

 private:
  struct Counter {
    CUTLASS_DEVICE int operator*() const { return value; }
    CUTLASS_DEVICE void operator++() { ++value; }
    int value;
  };
};

}  // namespace kernlet::gemm
