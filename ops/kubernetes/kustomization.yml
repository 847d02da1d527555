# Needs a Postgres, and a Secret named `onceward` with the keys database-url, api-key and encryption-key.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [webhook.yml, worker.yml]

images:
  - {name: onceward, newName: onceward, newTag: latest}  # where you pushed the image of ops/Dockerfile, and its tag

# The name gets a digest of the settings, so a change replaces the pods.
configMapGenerator:
  - name: onceward
    literals:
      - ONCEWARD_PUBLIC_URL=https://onceward.example.com
      - ONCEWARD_TRUSTED_PROXIES=  # the addresses of your ingress
