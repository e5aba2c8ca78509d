# ASKWISE_FILES=/folder/with/both docker compose -f docker/compose.yaml up --detach cpu
# The folder holds bundle/ and calibration.json. Name one service: two would both drive the robot.
name: askwise

x-askwise: &askwise
  network_mode: host  # for ROS discovery
  restart: unless-stopped
  stop_grace_period: 30s
  # A name with no value is passed on from your shell, if it is set there.
  environment:
    - ROS_DOMAIN_ID=${ROS_DOMAIN_ID:-0}
    - ASKWISE_CONSOLE_TOKEN
    - ASKWISE_WEBHOOK
    - OPENAI_API_KEY
    - HTTPS_PROXY
    - NO_PROXY
    - TZ
  # For a policy's key that goes by another name.
  env_file:
    - {path: "${ASKWISE_FILES}/keys.env", required: false}
  volumes:
    - ${ASKWISE_FILES:?name the folder with bundle/ and calibration.json}:/files

services:
  cpu:
    <<: *askwise
    profiles: [cpu]
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu}
  cuda:
    <<: *askwise
    profiles: [cuda]
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
  habitat:
    <<: *askwise
    profiles: [habitat]
    build: {context: .., dockerfile: docker/Dockerfile, target: habitat}
