# All that the actions of ../catalog/kubernetes.yaml need. Repeat the Role and its binding for each namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: countersign
  namespace: countersign
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: countersign-actions
  namespace: shop
rules:
  - apiGroups: [apps]
    # Only the restart needs `deployments`, which also lets the token change their images.
    resources: [deployments, deployments/scale]
    resourceNames: [checkout, inventory]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: countersign-actions
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: countersign-actions
subjects:
  - kind: ServiceAccount
    name: countersign
    namespace: countersign
