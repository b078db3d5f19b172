FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/rp-dag
COPY requirements/run.txt /source/requirements/run.txt
RUN /opt/rp-dag/bin/pip install --no-cache-dir --requirement /source/requirements/run.txt
COPY . /source
RUN /opt/rp-dag/bin/pip install --no-cache-dir --no-deps /source

FROM python:3.11-slim-bookworm
COPY --from=build /opt/rp-dag /opt/rp-dag
RUN install -d -o 10001 -g 10001 /data
USER 10001:10001
ENV PATH=/opt/rp-dag/bin:$PATH RP_DAG_BIND=0.0.0.0:8470 RP_DAG_DATA_DIR=/data
EXPOSE 8470
# urllib3, because urllib would send the request to the environment's HTTP_PROXY.
HEALTHCHECK --interval=10s --timeout=8s --start-period=15s \
    CMD ["python", "-c", "import os, sys, urllib3; port = os.environ['RP_DAG_BIND'].split(':')[-1]; sys.exit(urllib3.request('GET', f'http://127.0.0.1:{port}/readyz', retries=False, timeout=7).status != 200)"]
ENTRYPOINT ["rp-dag"]
CMD ["serve"]
