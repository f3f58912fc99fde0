# Tarantino et al., equation 4.
features: {kind: raw, normalisation: signal}
