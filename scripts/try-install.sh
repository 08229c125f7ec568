#!/bin/sh
# Installs the working tree as a user would, with no extras: from a wheel, and from a git URL.
# Each goes into a new environment, and is then used in an empty folder.
# Usage, from the repository's root: try-install.sh PYTHON
set -eu
python=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
export PIP_DISABLE_PIP_VERSION_CHECK=1

# A repository of its own, so that what is not yet committed is tried too.
git init --quiet --bare "$scratch/opsmith.git"
snapshot() { git --git-dir "$scratch/opsmith.git" --work-tree . -c user.name=opsmith -c user.email= "$@"; }
snapshot add --all
snapshot commit --quiet --no-gpg-sign --no-verify --message Snapshot
"$python" -m pip wheel --quiet --no-deps --wheel-dir "$scratch" .

for source in "$scratch"/opsmith-*.whl "git+file://$scratch/opsmith.git"; do
  echo "Trying $source"
  home=$(mktemp -d "$scratch/user-XXXXXX")
  "$python" -m venv "$home/venv"
  "$home/venv/bin/pip" install --quiet --no-compile "$source"
  mkdir "$home/project"
  (
    cd "$home/project"
    PATH=$home/venv/bin:$PATH
    codegen new centre
    codegen build specs/ --verify
    codegen run centre 'x=float16[8,64]' --out result.npz
    codegen export centre 'x=float16[8,64]' --out include
    codegen bench centre 'x=float16[8,64]' --html speed.html
    python - <<'END'
import sys
from pathlib import Path

import numpy as np

import generated, opsmith, opsmith_codegen, opsmith_ops

for package in opsmith, opsmith_codegen, opsmith_ops:
    folder = Path(package.__file__).parent
    assert folder.is_relative_to(sys.prefix) and (folder / "py.typed").is_file(), folder
for name in opsmith_ops.__all__:
    assert getattr(opsmith_ops, name).signature.name == name
x = np.float32([[1, 3]])
assert generated.centre(x, gain=2).tolist() == [[-2, 2]]
assert np.allclose(opsmith_ops.layer_norm(x, eps=0).y, [[-1, 1]])
END
  )
  rm -rf "$home"
done
echo "Both installations work"
