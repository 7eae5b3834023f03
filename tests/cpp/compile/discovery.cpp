#include "compile/toolchain/discovery.h"

#include "cpp/support.h"

namespace kernlet::test {
namespace {

namespace fs = std::filesystem;

struct Discovery : testing::Test {
  void nvrtc(const fs::path& lib, int minor) const {
    folder.write(lib / "libnvrtc.so.13");
    folder.write(lib / ("libnvrtc-builtins.so.13." + std::to_string(minor)));
  }
  void headers(const fs::path& home, int minor, bool complete = true) const {
    folder.write(home / "include/cuda_runtime_api.h",
                 "#define CUDART_VERSION  " + std::to_string(13000 + 10 * minor) + "\n");
    if (!complete) return;
    folder.write(home / "include/crt/host_defines.h");
    folder.write(home / "include/cccl/cuda/std/cstdint");
  }
  Toolchain find(std::vector<fs::path> roots) const {
    for (fs::path& root : roots) root = folder.path() / root;
    return detail::find_toolchain(roots);
  }

  TemporaryFolder folder;
};

}  // namespace

TEST_F(Discovery, FindsWheelsCondaAndAToolkit) {
  nvrtc("site/nvidia/cu13/lib", 0);
  headers("site/nvidia/cu13", 0);
  nvrtc("conda/lib", 1);
  headers("conda/targets/x86_64-linux", 1);
  headers("conda/targets/sbsa-linux", 1);
  nvrtc("cuda/lib64", 2);
  headers("cuda", 2);
  EXPECT_EQ(find({"site", "conda", "cuda"}).version, "13.0");
  EXPECT_EQ(find({"conda", "cuda"}).version, "13.1");
  EXPECT_EQ(find({"missing", "cuda"}).include_dirs[1], folder.path() / "cuda/include/cccl");
}

TEST_F(Discovery, CompletesTorchsWheelsOnlyFromTheSameRelease) {
  nvrtc("site/nvidia/cu13/lib", 0);
  headers("site/nvidia/cu13", 0, false);
  headers("newer", 2);
  headers("same", 0);
  const Toolchain tools = find({"site", "newer", "same"});
  EXPECT_EQ(tools.nvrtc, folder.path() / "site/nvidia/cu13/lib/libnvrtc.so.13");
  EXPECT_EQ(tools.include_dirs[0], folder.path() / "same/include");

  const std::string message = error_of<SetupError>([&] { find({"site", "newer"}); });
  EXPECT_TRUE(has(message, "headers without crt/"));
  EXPECT_TRUE(has(message, "pip install \"cuda-toolkit[nvrtc,cudart,crt,cccl]==13.0.*\""));
}

TEST_F(Discovery, RefusesMixedWheels) {
  nvrtc("site/nvidia/cu13/lib", 0);
  headers("site/nvidia/cu13", 0);
  folder.write("site/nvidia_cuda_crt-13.2.51.dist-info/METADATA");
  EXPECT_TRUE(
      has(error_of<SetupError>([&] { find({"site"}); }), "mixed with nvidia_cuda_crt-13.2.51"));
}

TEST_F(Discovery, AcceptsTheOwnNumbersOfLaterCcclWheels) {
  nvrtc("site/nvidia/cu13/lib", 5);
  headers("site/nvidia/cu13", 5);
  folder.write("site/nvidia_cuda_cccl-13.3.5.0.6.dist-info/METADATA");
  EXPECT_EQ(find({"site"}).version, "13.5");
}

TEST_F(Discovery, PutsCuda12sWheelsTogetherAndPassesOverOlderOnes) {
  for (const auto& [site, minor] : {std::pair{"old", "4"}, std::pair{"new", "8"}}) {
    const fs::path wheels = fs::path(site) / "nvidia";
    folder.write(wheels / "cuda_nvrtc/lib/libnvrtc.so.12");
    folder.write(wheels / "cuda_nvrtc/lib/libnvrtc-builtins.so.12." += minor);
    folder.write(wheels / "cuda_runtime/include/cuda_runtime_api.h",
                 std::string("#define CUDART_VERSION 120") + minor + "0\n");
  }
  EXPECT_TRUE(has(error_of<SetupError>([&] { find({"old", "new"}); }), "nvcc,cccl]==12.8.*"));
  folder.write("other/nvidia/cuda_nvcc/include/crt/host_defines.h");
  folder.write("other/nvidia/cuda_cccl/include/cuda/std/cstdint");
  const Toolchain tools = find({"old", "new", "other"});
  EXPECT_EQ(tools.version, "12.8");
  EXPECT_EQ(tools.include_dirs.size(), 3U);
  EXPECT_EQ(tools.reason, "no complete CUDA 13 was found");
}

TEST_F(Discovery, SaysWhereItLooked) {
  EXPECT_TRUE(
      has(error_of<SetupError>([&] { find({"nowhere"}); }), (folder.path() / "nowhere").string()));
}

}  // namespace kernlet::test
