# kubectl create secret generic lsscloud-keys \
#   --from-literal AWS_ACCESS_KEY_ID=... --from-literal AWS_SECRET_ACCESS_KEY=...
# kubectl create configmap lsscloud-pipeline --from-file pipeline.toml=pipelines/copernicus.toml
# kubectl apply -f deploy/cronjob.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: lsscloud
spec:
  schedule: "17 2 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 21600
  jobTemplate:
    spec:
      # Ends a run that hangs before the next is due, which it would block. That one resumes it.
      activeDeadlineSeconds: 79200
      backoffLimit: 3
      podFailurePolicy:
        rules:
          # Wrong input fails again however often it is tried.
          - action: FailJob
            onExitCodes: { containerName: lsscloud, operator: In, values: [2] }
          - action: Ignore
            onPodConditions: [{ type: DisruptionTarget, status: "True" }]
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          terminationGracePeriodSeconds: 60
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: lsscloud
              image: lsscloud:0.3.0
              args: [lsscloud, run, /pipeline/pipeline.toml, --json, --scratch, /scratch]
              env:
                # Trained models wait here for later runs.
                - { name: XDG_CACHE_HOME, value: /scratch/cache }
              envFrom:
                - secretRef: { name: lsscloud-keys }
              resources:
                requests: { cpu: "2", memory: 3Gi }
                limits: { cpu: "2", memory: 3Gi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: pipeline, mountPath: /pipeline, readOnly: true }
                - { name: scratch, mountPath: /scratch }
                - { name: tmp, mountPath: /tmp }
          volumes:
            - name: pipeline
              configMap: { name: lsscloud-pipeline }
            - name: scratch
              persistentVolumeClaim: { claimName: lsscloud-scratch }
            - name: tmp
              emptyDir: {}
---
# It outlives the pod, so that the next try resumes. With a cluster, drop --scratch.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: lsscloud-scratch
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 50Gi }
