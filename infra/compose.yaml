# One server at http://localhost:8750: docker compose --file infra/compose.yaml up --build
name: countersign

services:
  countersign:
    image: countersign
    build:
      context: ..
      dockerfile: infra/Dockerfile
    environment:
      COUNTERSIGN_CONFIG: /etc/countersign/countersign.toml
      # Passed on if they are set. Without them, a private Postgres runs on the volume.
      COUNTERSIGN_DATABASE_URL:
      COUNTERSIGN_MIGRATION_DATABASE_URL:
    ports:
      - 127.0.0.1:8750:8750
    volumes:
      - data:/var/lib/countersign
      - ./countersign.toml:/etc/countersign/countersign.toml:ro
    tmpfs: [/tmp]
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    init: true
    restart: unless-stopped
    # The server gives its work 25 seconds to finish.
    stop_grace_period: 40s

volumes:
  data:
