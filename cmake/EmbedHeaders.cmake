# Writes the files under FOLDER into the C++ source OUTPUT. Run with cmake -P.

file(GLOB_RECURSE names RELATIVE "${FOLDER}" "${FOLDER}/*.cuh" "${FOLDER}/*.h")
set(entries "")
foreach(name IN LISTS names)
  file(READ "${FOLDER}/${name}" text)
  string(APPEND entries "    {\"${name}\", R\"kl_embedded(${text})kl_embedded\"},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"compile/includes/embedded_headers.h\"

std::span<const kernlet::detail::EmbeddedHeader> kernlet::detail::embedded_headers() {
  static constexpr EmbeddedHeader kHeaders[] = {
${entries}  };
  return kHeaders;
}
")
