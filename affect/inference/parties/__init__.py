"""Who speaks when: by channel, by voice, or as an RTTM file says."""
