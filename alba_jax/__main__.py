from alba_jax.cli import main

main()
