"""What every layer uses: errors, wording, limits, atomic files and the verdict's levels."""
