apiVersion: v2
name: skillway
description: A gRPC skill mesh for LLM agents
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
