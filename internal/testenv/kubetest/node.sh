# Starts a cluster of one node in the folder $1, inside the namespaces that keep.sh has made. If $2
# is "true", Services and their names work too. The Go side has written the certificate and the tokens.
set -eu
dir=$1 services=$2 gateway=10.244.0.1
cd "$dir"
export HOME=$dir

daemon() { "$@" >"logs/$1" 2>&1 & }

isolate() {
	hostname node
	mount --make-rshared /
	mount -t tmpfs tmpfs /run
	for folder in /var/lib /var/log; do
		mkdir -p "root$folder"
		mount --bind "root$folder" "$folder"
	done
	# These are the whole machine's, and the kubelet insists on its own values. It is shown plain files.
	for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
		kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
		file=root/${setting//\//.}
		echo "${setting#*=}" >"$file"
		[ ! -e "/proc/sys/${setting%=*}" ] || mount --bind "$file" "/proc/sys/${setting%=*}"
	done
	# No route leads out of this network.
	ip link set lo up
	# A bridge without an address of its own changes it as pods come and go.
	ip link add pods address 02:00:00:00:00:01 type bridge
	ip address add $gateway/24 dev pods
	ip link set pods up
	ip route add 10.96.0.0/24 dev pods
}

start_runtime() {
	mkdir networks
	cat >networks/pods.conflist <<-END
		{"cniVersion": "0.4.0", "name": "pods", "plugins": [{
		  "type": "bridge", "bridge": "pods", "isGateway": true, "hairpinMode": true,
		  "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
		}]}
	END
	cat >containerd.toml <<-END
		version = 2
		root = "$dir/images"
		grpc.address = "$dir/containerd.sock"
		# The first would write to /opt, and the others may load kernel modules.
		disabled_plugins = [
		  "io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
		  "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs",
		]
		[plugins."io.containerd.grpc.v1.cri"]
		sandbox_image = "localhost:1/pause:1"
		restrict_oom_score_adj = true
		cni = {bin_dir = "/usr/lib/cni", conf_dir = "$dir/networks"}
	END
	daemon containerd --config containerd.toml
}

start_api() {
	daemon etcd --data-dir etcd --unsafe-no-fsync
	daemon kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address $gateway --service-cluster-ip-range 10.96.0.0/24 \
		--tls-cert-file cert.pem --tls-private-key-file key.pem --client-ca-file cert.pem --token-auth-file tokens.csv --authorization-mode RBAC \
		--service-account-issuer test --service-account-key-file key.pem --service-account-signing-key-file key.pem \
		--kubelet-preferred-address-types InternalIP --enable-priority-and-fairness=false
	# The Go side makes this file once the server is ready.
	until [ -e api-ready ]; do sleep 0.1; done
}

start_node() {
	cat >kubelet.yaml <<-END
		apiVersion: kubelet.config.k8s.io/v1beta1
		kind: KubeletConfiguration
		authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
		authorization: {mode: AlwaysAllow}
		containerRuntimeEndpoint: unix://$dir/containerd.sock
		cgroupDriver: cgroupfs
		cgroupRoot: /${dir##*/}
		failCgroupV1: false
		failSwapOn: false
		protectKernelDefaults: true
		oomScoreAdj: 0
		maxOpenFiles: $(ulimit -Hn)
		volumePluginDir: $dir/plugins
		clusterDNS: [$gateway]
		clusterDomain: cluster.local
		resolvConf: ""
		# The machine's disk and memory are shared with other tests, which must cost no pod and no image.
		imageGCHighThresholdPercent: 100
		evictionHard: {memory.available: 1Mi, nodefs.available: 1Mi, imagefs.available: 1Mi}
	END
	daemon kubelet --config kubelet.yaml --kubeconfig kubeconfig --node-ip $gateway
	daemon kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
	# A node that is only slow, on a loaded machine, must not count as lost.
	daemon kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 --node-monitor-grace-period 1h \
		--root-ca-file cert.pem --service-account-private-key-file key.pem --flex-volume-plugin-dir "$dir/plugins" --kube-api-qps 200
}

start_services() {
	# The zeros leave the machine's own limits on tracked connections alone.
	daemon kube-proxy --kubeconfig kubeconfig --proxy-mode iptables --cluster-cidr 10.244.0.0/24 --oom-score-adj 0 \
		--conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
	printf '.:53 {\n bind %s\n kubernetes cluster.local {\n  kubeconfig %s test\n }\n}\n' $gateway "$dir/kubeconfig" >Corefile
	daemon coredns -conf Corefile
}

isolate
start_runtime
touch isolated
start_api
start_node
[ "$services" != true ] || start_services
