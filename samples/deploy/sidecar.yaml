# The service writes to a shared volume, and a sidecar uploads from it. A sidecar of this kind
# (Kubernetes 1.29 and later) is stopped after the service, and so sends its last samples.
# Both run as one user, since profiles are private, and from one image, for the debug information.
apiVersion: v1
kind: Pod
metadata:
  name: shop
spec:
  securityContext: {runAsUser: 1000}
  volumes:
    - {name: profiles, emptyDir: {}}
  initContainers:
    - name: push
      image: shop
      restartPolicy: Always
      command: [tickprof, push, --url, "http://pyroscope:4040", --follow, --state, /profiles/state, /profiles/data]
      volumeMounts:
        - {name: profiles, mountPath: /profiles}
  containers:
    - name: shop
      image: shop
      env:
        - {name: TICKPROF, value: "1"}
        - {name: TICKPROF_OUT, value: /profiles/data}
      volumeMounts:
        - {name: profiles, mountPath: /profiles}
