# Values for Dask Gateway's Helm chart. Set gateway.auth as your site requires.
gateway:
  backend:
    # The scheduler unpacks the task graph, so it needs lsscloud as the workers do.
    image:
      name: lsscloud
      tag: 0.2.1
    scheduler:
      cores: { request: 1, limit: 1 }
      memory: { request: 2G, limit: 2G }
    worker:
      cores: { request: 2, limit: 2 }
      memory: { request: 4G, limit: 4G }
      threads: 2
      # Workers inherit no keys from the client. They need their own for the scratch bucket.
      extraContainerConfig:
        envFrom:
          - secretRef: { name: lsscloud-keys }
  extraConfig:
    # Ends a cluster whose client was killed before it could do so itself.
    idle: |
      c.ClusterConfig.idle_timeout = 1800
