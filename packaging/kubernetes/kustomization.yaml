# kubectl create secret generic pipeline --from-literal=admin-token="$(openssl rand -hex 24)"
# kubectl apply -k packaging/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - pipeline.yaml
# The generated name has a hash of the content, so a changed config rolls the pods.
configMapGenerator:
  - name: pipeline
    files:
      - pipelines.toml
# Build packaging/Dockerfile, push it, and name it here.
images:
  - name: pipeline
    newName: your-registry/pipeline
    newTag: latest
