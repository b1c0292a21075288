#!/bin/bash
# guest.sh BINARY KERNEL: check containment on cgroup v2 and two NUMA nodes, in an emulated machine.
# Needs Debian's qemu-system-x86, busybox-static and cpio, and no root. KERNEL is the vmlinuz of a Debian kernel package.
set -euo pipefail
binary=$1 kernel=$2 here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

mkdir -p "$work"/root/{bin,dev,etc/slurm,proc,run,sys,tmp}
strip -o "$work/root/bin/drover" "$binary"
ldd "$binary" | grep -o '/[^ ]*' | xargs cp --parents -t "$work/root"
cp /bin/busybox "$work/root/bin"
cp "$here"/cases/steps/files/confined/* "$work/root/etc/slurm"
install "$here/guest/init.sh" "$work/root/init"
(cd "$work/root" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initrd"

timeout 600 qemu-system-x86_64 -accel tcg -cpu max -m 1G -smp 4,sockets=2,cores=1,threads=2 -nic none \
  -object memory-backend-ram,id=m0,size=512M -numa node,memdev=m0,cpus=0-1 \
  -object memory-backend-ram,id=m1,size=512M -numa node,memdev=m1,cpus=2-3 \
  -kernel "$kernel" -initrd "$work/initrd" -append 'console=ttyS0 loglevel=1 panic=-1 mitigations=off' \
  -display none -no-reboot -serial "file:$work/console"
sed 's/\r$//; /reboot: Power down/d' "$work/console" | diff -u "$here/guest/expected" - && echo "cgroup v2 holds"
