apiVersion: v2
name: countersign
description: An incident control room where agents propose and people countersign
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.30.0-0"
