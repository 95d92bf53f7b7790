# From the root of a checkout: docker build -f docs/deploy/Dockerfile -t toolvitals .
FROM python:3.13-slim
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY dashboard dashboard
COPY ingest ingest
COPY templates templates
COPY static static
RUN pip install --no-cache-dir --constraint constraints.txt . \
    && useradd --system --user-group --home-dir /data toolvitals \
    && install -d -o toolvitals -g toolvitals -m 700 /data

USER toolvitals
WORKDIR /data
ENV TOOLVITALS_DATA_DIR=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["toolvitals"]
CMD ["serve", "--host", "0.0.0.0"]
