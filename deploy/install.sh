#!/bin/sh
# Install lsscloud from the checkout SOURCE into the new folder PREFIX, with its kernels compiled.
# Usage: install.sh SOURCE PREFIX
set -eu
source=$1 prefix=$2

python3 -m venv "$prefix"
"$prefix/bin/pip" install --no-cache-dir --quiet \
    --constraint "$source/requirements.lock" "${source}[gateway]"
install -m 755 "$source/deploy/start.sh" "$prefix/bin/start"

# A compiled kernel may be tied to its source's time stamp, whose fractions an image layer drops.
find "$prefix"/lib/python*/site-packages/lsscloud -name '*.py' -exec touch -t 200001010000 {} +
"$prefix/bin/python" -m compileall -q "$prefix"/lib/python*/site-packages/lsscloud

mkdir "$prefix/kernels"
work=$(mktemp -d)
(cd "$work" && TMPDIR=$work "$prefix/bin/start" python "$source/deploy/compile_kernels.py")
cp -R "$work/lsscloud-cache/." "$prefix/kernels"
chmod -R a+rX "$prefix"
rm -r "$work"
