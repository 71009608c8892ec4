apiVersion: v2
name: headcount
description: Exact distinct counts, fast and live
type: application
version: 0.1.0
appVersion: 0.1.0
# For the `sleep` lifecycle hook.
kubeVersion: ">=1.30.0-0"
