apiVersion: v2
name: drover
description: A worker fleet for unattended AI agents
type: application
version: 0.2.0
appVersion: dev
kubeVersion: ">=1.27.0-0"
