# Sends a log a second to the stand-in intake, which prints what it gets:
#   docker compose -f docker/compose.yaml up --build

services:
  fluent-bit:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      DD_API_KEY: not-a-real-key
    volumes:
      - ./compose.conf:/fluent-bit/etc/fluent-bit.conf:ro
      - buffer:/var/lib/fluent-bit
    mem_limit: 128m
    depends_on:
      - intake

  intake:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: intake
    command: ["-key", "not-a-real-key", "-delay", "230ms"]
    mem_limit: 128m

volumes:
  buffer:
