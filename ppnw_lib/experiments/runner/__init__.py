"""What ``run_all.sh`` runs: it executes the notebooks with papermill, and publishes those that succeed."""
