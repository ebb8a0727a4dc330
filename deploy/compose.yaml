# A trial on one machine, with made-up keys: docker compose -f deploy/compose.yaml up --build
# It publishes the offline example to s3://maps/jacksboro, served at http://127.0.0.1:8333.
x-keys: &keys
  AWS_ACCESS_KEY_ID: trial
  AWS_SECRET_ACCESS_KEY: trial-secret

x-client: &client
  build: { context: .., dockerfile: deploy/Dockerfile }
  read_only: true
  tmpfs: [/tmp]
  environment:
    <<: *keys
    AWS_ENDPOINT_URL: http://s3:8333
    AWS_DEFAULT_REGION: us-east-1
    AWS_EC2_METADATA_DISABLED: "true"

services:
  s3:
    image: chrislusf/seaweedfs:4.18
    command: server -s3 -dir=/data -ip.bind=0.0.0.0 -master.telemetry=false -master.volumeSizeLimitMB=256 -volume.max=100
    environment: *keys
    ports: ["127.0.0.1:8333:8333"]
    volumes: [maps:/data]
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8333/healthz"]
      interval: 2s
      retries: 30

  bucket:
    <<: *client
    command: [python, -c, "import s3fs; s3fs.S3FileSystem().makedirs('maps', exist_ok=True)"]
    depends_on:
      s3: { condition: service_healthy }

  pipeline:
    <<: *client
    command: [lsscloud, run, /pipelines/offline.toml, --destination, "s3://maps/jacksboro"]
    volumes: ["../pipelines:/pipelines:ro"]
    depends_on:
      bucket: { condition: service_completed_successfully }

volumes:
  maps:
