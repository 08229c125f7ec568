#!/bin/sh
# Installs another OpenCL stack into a folder, and runs commands on it. No driver is registered with the system,
# so other commands keep their device.
#
#   stack.sh install FOLDER pocl7|rusticl|amd
#   stack.sh run FOLDER pocl7|rusticl COMMAND...
set -eu
action=$1 stack=$3
mkdir -p "$2"
prefix=$(cd "$2" && pwd)/$stack
shift 3

fail() { echo "$*" >&2; exit 1; }

from_conda_forge() {
  tool=$(command -v micromamba || command -v mamba || command -v conda) ||
    fail "$stack comes from conda-forge. Install micromamba, mamba or conda."
  "$tool" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >/dev/null
}

# Mesa finds libclc and Clang's headers at fixed paths, so only the driver itself can stay in the folder.
unpack_mesa() {
  command -v apt-get >/dev/null || fail "rusticl comes from the package mesa-opencl-icd of Debian or Ubuntu."
  [ "$(id -u)" != 0 ] || apt-get update -qq
  mkdir -p "$prefix"
  (cd "$prefix" && apt-get download -qq mesa-opencl-icd)
  dpkg-deb --extract "$prefix"/*.deb "$prefix"
  needs=$(dpkg-deb --field "$prefix"/*.deb Depends)
  if [ "$(id -u)" = 0 ]; then
    DEBIAN_FRONTEND=noninteractive apt-get satisfy -qq --yes --no-install-recommends "$needs" >/dev/null
  elif apt-get satisfy --simulate --no-install-recommends "$needs" | grep -q '^Inst'; then
    fail "rusticl needs some libraries. Run: sudo apt-get satisfy --no-install-recommends '$needs'"
  fi
}

case $action-$stack in
  install-pocl7) rm -rf "$prefix"; from_conda_forge pocl-cpu=7 ;;
  install-amd) rm -rf "$prefix"; from_conda_forge clang=19 rocm-device-libs=6.4.3 ;;
  install-rusticl) rm -rf "$prefix"; unpack_mesa ;;
  run-pocl7)
    # This hides the system's drivers. The PoCL from PyPI is still listed, but comes after any other.
    export OCL_ICD_VENDORS="$prefix/etc/OpenCL/vendors" OPSMITH_DEVICE=pocl
    unset OCL_ICD_FILENAMES
    ;;
  run-rusticl)
    OCL_ICD_FILENAMES=$(echo "$prefix"/usr/lib/*/libRusticlOpenCL.so.1)
    export OCL_ICD_FILENAMES OCL_ICD_VENDORS="$prefix/none" OPSMITH_DEVICE=rusticl RUSTICL_ENABLE=llvmpipe
    ;;
  *) fail "Cannot $action $stack." ;;
esac
[ "$action" = install ] || exec "$@"
