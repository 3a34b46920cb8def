apiVersion: v2
name: countersign
description: An incident control room where agents propose and people countersign
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
