apiVersion: v2
name: weft
description: Gives each node the MXL flows of every other node
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
keywords: [mxl, media, libfabric]
