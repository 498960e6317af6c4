apiVersion: v2
name: weft
description: Gives each node the MXL flows of every other node
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
keywords: [mxl, media, libfabric]
