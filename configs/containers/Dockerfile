# tools/package && docker build -t understudy -f configs/containers/Dockerfile build/packages
FROM debian:12-slim
COPY understudy-*-linux-*.tar.gz /tmp/
RUN tar -C /usr/local --strip-components 1 -xzf /tmp/understudy-*.tar.gz && rm /tmp/understudy-*.tar.gz \
    && useradd --system --create-home --home-dir /var/lib/understudy understudy
USER understudy
WORKDIR /var/lib/understudy
EXPOSE 9088 9092 9093 9094
HEALTHCHECK --interval=2s CMD ["understudy", "status"]
ENTRYPOINT ["understudy"]
CMD ["up", "--listen", "0.0.0.0", "--advertise", "localhost"]
