//go:build linux

package main

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
)

// These addresses exist only in the test's network namespace. testdata/node has them too.
const (
	controlAddress = "10.200.0.1"
	nodeAddress    = "10.200.0.2"
	podRange       = "10.244.0.0/24"
	serviceRange   = "10.96.0.0/16"
)

// buildDisk makes the node's disk, with the images that it will load and its way into the API server.
func buildDisk(ctx context.Context, dir string, chosen *regexp.Regexp) {
	files := dir + "/node"
	build(ctx, "cp", "-a", tools+"/node", files)
	build(ctx, "cp", "-r", "test/cluster/testdata/node/.", files)
	buildImages(ctx, dir, files+"/images")
	if chosen.MatchString(projectCheck) {
		buildProject(ctx, dir, files+"/images/project.tar")
	}
	write(files+"/etc/kubernetes/kubeconfig", makeCredentials(dir))
	build(ctx, "/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", files, dir+"/disk", "20G")
	check(os.RemoveAll(files))
}

// startNetwork makes the link to the node, and routes pods and Services over it. Nothing leads out.
func startNetwork() {
	feed(strings.Join([]string{
		"link set lo up",
		"tuntap add tap0 mode tap",
		"address add " + controlAddress + "/24 dev tap0",
		"link set tap0 up",
		"route add " + podRange + " via " + nodeAddress,
		"route add " + serviceRange + " via " + nodeAddress,
	}, "\n")+"\n", "ip", "-batch", "-")
}

// startNode emulates the processor, since KVM is missing or unusable on many machines that run tests.
func startNode(dir string) {
	host := absolute(tools + "/host")
	qemu := exec.Command(host+"/usr/bin/qemu-system-x86_64",
		"-L", host+"/usr/share/qemu", "-L", host+"/usr/share/seabios",
		"-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
		// At rest, the kubelet and the pods take nearly all of one emulated processor.
		"-accel", "tcg,thread=multi", "-cpu", "Nehalem", "-smp", "2", "-m", "8G",
		"-kernel", host+"/vmlinuz",
		// The kernel has NVMe built in, so it needs no initial RAM disk.
		"-append", "root=/dev/nvme0n1 rootwait rw init=/init console=ttyS0 quiet panic=-1 mitigations=off "+
			"tsc=reliable nowatchdog init_on_alloc=0 audit=0 apparmor=0 norandmaps highres=off",
		"-drive", "id=disk,if=none,format=raw,cache=unsafe,file="+dir+"/disk",
		"-device", "nvme,drive=disk,serial=node",
		"-netdev", "tap,id=link,ifname=tap0,script=no,downscript=no",
		"-device", "virtio-net-pci,netdev=link,romfile=",
		"-device", "virtio-rng-pci",
	)
	qemu.Env = append(os.Environ(),
		"LD_LIBRARY_PATH="+host+"/usr/lib/x86_64-linux-gnu:"+host+"/lib/x86_64-linux-gnu",
		"QEMU_MODULE_DIR="+host+"/usr/lib/x86_64-linux-gnu/qemu")
	serve("node", qemu)
}
