#!/bin/sh
# Installs an OpenCL runtime for the CPU, unless some device already works.
# Usage, from the repository's root: ensure-driver.sh BIN_FOLDER_OF_THE_VIRTUAL_ENVIRONMENT
set -u
bin=$1

# Any device counts. If OPSMITH_DEVICE names a missing one, another runtime would not help.
works() { OPSMITH_DEVICE='' "$bin/codegen" devices >/dev/null 2>&1; }

works && exit 0

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
  echo "No OpenCL device works. Installing the system's PoCL (pocl-opencl-icd, open source, MIT licence)."
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends pocl-opencl-icd
  works && exit 0
fi

if [ "$(uname -sm)" = "Linux x86_64" ]; then
  echo "No OpenCL device works. Installing Intel's CPU runtime (the intel extra) into ${bin%/*}."
  echo "Its licence is proprietary, Intel's end user licence agreement, and excludes use in software as a service."
  "$bin/pip" install --quiet --editable '.[intel]'
  works && exit 0
fi

# Says what is wrong with each device, and how to get a driver on this system.
OPSMITH_DEVICE='' "$bin/codegen" devices
