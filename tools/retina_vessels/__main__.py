"""`python -m retina_vessels`, which is the form that torchrun takes."""

from retina_vessels.cli import main

main()
