# Both gateways of compose.yaml read this file.

listen: 0.0.0.0:8080
log: { format: json }
admin: { listen: "0.0.0.0:9090", token: "${ADMIN_TOKEN}" }

database: postgres://querygate:${POSTGRES_PASSWORD}@postgres/querygate
counters:
  redis: redis://redis:6379

# Behind a load balancer, list its addresses, or all callers are counted as one:
# trusted_proxies: [10.0.0.0/24]

upstreams:
  api:
    url: ${UPSTREAM_URL}

queries: ../queries

limits:
  flood: { rate: 50/s, burst: 200, per: ip }

plans:
  free:
    limits:
      requests: { rate: 100/min }
      monthly: { rate: 10000/month }

accounts:
  first:
    plan: free
    keys: ["${API_KEY}"]

routes:
  GET /ping:
    operation: Ping
    limits:
      ping: { rate: 3/min } # across both gateways
