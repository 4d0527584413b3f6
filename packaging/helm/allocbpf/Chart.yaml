apiVersion: v2
name: allocbpf
description: eBPF profiler for .NET and Mono, on every node
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.20.0-0"
