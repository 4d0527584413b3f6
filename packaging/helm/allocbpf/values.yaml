image:
  # Build packaging/Containerfile, and push it to a registry of yours.
  repository: allocbpf
  tag: ""  # the chart's appVersion
imagePullSecrets: []

# Any options of allocbpf, beside --all and those below.
options:
  - --every=1m
  - --keep-bytes=1G
  - --trigger=memory>85%
  - --trigger=pause>1s

# On each node. Segments outlast the pod.
folder: /var/lib/allocbpf

listen:
  enabled: false
  port: 9464
  # Without a token, every pod that can reach the port can read the profiles.
  withoutToken: false

# A Pyroscope server.
pushUrl: ""

# A Secret with the key "token", for listen and pushUrl.
tokenSecret: ""

# On all that is served or pushed, beside "node".
labels: {}

resources:
  requests:
    cpu: 50m
    memory: 200Mi
  # No limit on CPU: a throttled allocbpf lifts its probes late.
  limits:
    memory: 1Gi

nodeSelector:
  kubernetes.io/os: linux
  kubernetes.io/arch: amd64
tolerations: []
podAnnotations: {}
