# Values for Dask Gateway's Helm chart. Whoever can log in can run code on workers that hold the
# bucket's keys, so as it stands nobody can. To open it:
#   1. Set gateway.auth: JupyterHub, Kerberos, or a password in gateway.auth.simple.password.
#   2. For users outside Kubernetes, put an ingress with TLS before the traefik service.
traefik:
  service:
    type: ClusterIP

gateway:
  backend:
    # The scheduler unpacks the task graph, so it needs lsscloud as the workers do.
    image:
      name: lsscloud
      tag: 0.3.0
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
    # With no password, the chart's default would accept any login.
    closed: |
      import secrets
      if not c.SimpleAuthenticator.get("password"):
          c.SimpleAuthenticator.password = secrets.token_urlsafe(32)
    # Gateway's defaults are dask-scheduler and dask-worker, which Dask no longer installs.
    commands: |
      c.ClusterConfig.scheduler_cmd = ["dask", "scheduler"]
      c.ClusterConfig.worker_cmd = ["dask", "worker"]
    # Ends a cluster whose client was killed before it could do so itself.
    idle: |
      c.ClusterConfig.idle_timeout = 1800
